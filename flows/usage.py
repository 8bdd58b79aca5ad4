"""What to type instead, after a command line that does not parse."""

import re
from typing import Any

import typer
from typer.core import TyperGroup


class Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except typer.TyperException as error:
            command = self.commands.get(ctx.invoked_subcommand or "")
            options = [name for each in command.params for name in each.opts] if command else []
            if way_out := _way_out(error.message, [name for name in options if name[0] == "-"]):
                error.message = f"{error.message}\n{way_out}"
            raise


def _way_out(message: str, options: list[str]) -> str | None:
    if message.startswith("No such command"):
        return "To build vectors and models from text: nnlm run PATH -o OUT"
    if message.startswith("Got unexpected extra argument"):
        return "Put a text that has spaces in quotes, and give an option its name, as in -k 5."
    if not (unknown := re.fullmatch(r"No such option: -+(\S+)", message)):
        return None
    if "--set" in options:
        from nnlm.settings import Settings

        name = unknown[1].replace("-", "_")
        keys = [key for key in Settings.fields_by_key() if f".{key}".endswith(f".{name}")]
        if keys:
            return f"It is a setting: {' or '.join(f'--set {key}=VALUE' for key in keys)}"
    return f"This command takes {', '.join(options) or 'no options'}."
