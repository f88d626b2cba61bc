"""The options of `separate` and `simulate` that choose how a picture is stored."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from unblur.cli.restoring import RestoringCommand

if TYPE_CHECKING:
    from unblur.cli.plan import Product

FormatOption = Annotated[
    Literal["jpg", "png", "webp", "heic", "tif", "fits", "npy"] | None,
    Option(help="The format of outputs that are not named. By default, the input's."),
]
DepthOption = Annotated[
    Literal["8", "16", "float"] | None,
    Option(help="How values are stored; float is never clipped. By default, as in the input."),
]


def picture_product(
    given: str | None, format: Any, depth: Any, mark: str, key: str = "output"
) -> "Product":
    """An output that is named as a restored picture would be."""
    from unblur.cli.outputs import products

    command = RestoringCommand(inputs=[], output=given, format=format, depth=depth)
    return replace(products(command, mark)[0], key=key)
