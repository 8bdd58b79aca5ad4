"""The command that checks what an output has stored."""

from typing import Annotated

import typer

from flows.commands.common import Published
from nnlm.errors import NnlmError

commands = typer.Typer()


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
