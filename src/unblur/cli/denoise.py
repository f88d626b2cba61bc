"""`unblur denoise`."""

from dataclasses import dataclass
from typing import Annotated, Literal

from typer import Option

from unblur.cli.restoring import RestoringCommand


@dataclass(frozen=True, kw_only=True)
class Denoise(RestoringCommand):
    """Remove the noise from pictures. Its level is found unless it is given."""

    method: Annotated[
        Literal["network", "rtf", "gibbs", "mean-field", "tv"],
        Option(help="The network is the best; tv is total variation, which is not trained."),
    ] = "network"

    def own_keywords(self) -> dict[str, object]:
        return {"method": self.method}
