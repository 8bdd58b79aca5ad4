"""The commands that check what an output has stored, and write it in other formats."""

from typing import Annotated

import typer

from flows.commands.common import Published, Vectors
from nnlm.errors import NnlmError

commands = typer.Typer()


@commands.command()
def export(
    output: Published,
    file: Annotated[
        str, typer.Argument(help="What to write, such as model.arpa, svd.txt or nnlm.parquet.")
    ],
    vectors: Vectors = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
) -> None:
    """Write the n-gram model as .arpa, or word vectors as .txt, .bin or .parquet."""
    from nnlm.queries.run import load

    print(f"Wrote {load(output).export(file, vectors, overwrite=overwrite)} to {file}.")


@commands.command()
def verify(
    output: Published,
    run: Annotated[str | None, typer.Argument(help="Just this run.", show_default="all")] = None,
) -> None:
    """Check every stored file against its checksum, and name the damaged ones."""
    from rich.filesize import decimal

    from nnlm.store import verifying
    from nnlm.store.location import Location

    found = verifying.verify(Location.parse(output), run)
    for file in found.damaged:
        print(f"Damaged: {file}")
    print(f"Checked {len(found.sizes):,} files ({decimal(sum(found.sizes.values()))}).")
    if found.unsummed:
        print(f"{len(found.unsummed):,} were stored without a checksum: only sizes were compared.")
    if found.damaged:
        raise NnlmError(
            f"Damaged files: {len(found.damaged):,}. The next run builds again those that it needs."
        )
