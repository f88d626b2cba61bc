"""`unblur separate`."""

from pathlib import Path
from typing import Annotated

import typer

import unblur
from unblur.cli.console import plain, progress_bar, refuse_existing, say
from unblur.cli.options import DepthOption, FileCommand, FormatOption, NoiseOption, OverwriteOption


def separate(
    photo: Annotated[
        Path,
        typer.Argument(
            metavar="PHOTO", exists=True, dir_okay=False, help="A picture taken through glass."
        ),
    ],
    marks: Annotated[
        Path,
        typer.Argument(
            metavar="MARKS",
            exists=True,
            dir_okay=False,
            help="A copy with red strokes on edges of the first layer, and blue on the second's.",
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FOLDER",
            file_okay=False,
            help="Where NAME-first, NAME-second and NAME-noise go. By default, beside the photo.",
        ),
    ] = None,
    overwrite: OverwriteOption = False,
    format: FormatOption = None,
    depth: DepthOption = None,
    noise: NoiseOption = None,
    threads: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most cores to use.")
    ] = None,
) -> None:
    """Split a picture into a scene and its reflection. Strokes mark some edges of each."""
    from unblur.cli.arguments import wrong_call
    from unblur.cli.outputs import DEPTHS, error_map, picture_product
    from unblur.cli.plan import plan, split_name
    from unblur.cli.subject import Subject, restored
    from unblur.files import formats
    from unblur.files.marks import find_strokes
    from unblur.files.reading import naming
    from unblur.files.writing import check_output, save
    from unblur.tasks.layers import check_frame

    name = Path(picture_product(None, format, depth, "").name(photo))
    stem, ending = split_name(name)
    # Noise is signed, and finer than a grey level.
    floats = ".tif" if formats.for_writing(name).types else ending
    folder = output or photo.parent
    products = [
        picture_product(str(folder / f"{stem}-{layer}{end}"), None, None, "", layer)
        for layer, end in (("first", ending), ("second", ending), ("noise", floats))
    ]
    with wrong_call():
        if output and formats.by_suffix(output) and not output.is_dir():
            raise ValueError(f"there are three outputs, so --output names a folder, not {output}")
        targets = plan([photo], products, [marks])[0].targets
    for target in targets.values():
        refuse_existing(target, overwrite)

    picture = unblur.read(photo)
    with naming(photo):
        check_frame(picture.size)
        if picture.others or len(picture.stack) > ("C" in picture.axes and "S" not in picture.axes):
            raise ValueError("it holds several pictures, and layers are separated in one")
    check_output(targets["first"], picture, DEPTHS[depth])
    painted = unblur.read(marks)
    with naming(marks):
        red, blue = find_strokes(picture, painted)
    del painted
    subject = Subject.of(picture, FileCommand(inputs=[photo], encoding="linear"), {})
    keywords = {key: subject.keywords[key] for key in ("mask", "channel_axis", "alpha")}
    with progress_bar(photo.name) as progress:
        layers = unblur.separate_layers(
            subject.image, red, blue, noise=noise, threads=threads, progress=progress, **keywords
        )
    notes = list(picture.notes)
    for layer in ("first", "second"):
        whole = restored(picture, getattr(layers, layer))
        notes += save(targets[layer], whole, dtype=DEPTHS[depth], overwrite=overwrite).notes
    residual = error_map(picture, layers.noise)
    save(targets["noise"], residual, dtype="float32", overwrite=overwrite)
    written = ", ".join(map(str, targets.values()))
    print(plain(f"{photo} -> {written}: {red.mean():.1%} marked red, {blue.mean():.1%} blue"))
    for note in dict.fromkeys(notes):
        say(f"  {note}")
