"""Prints docs/python.md, from the public docstrings: python scripts/python_reference.py"""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import nnlm

OPENING = """\
# Python reference

This page is made from the docstrings, which `help()` shows too. The [tutorial](tutorial.md) is \
the way in, and [Queries](queries.md) and [Scoring text](scores.md) give the rules behind the \
answers.

```python
import nnlm

run = nnlm.load("out")
for word, cosine in run.similar("北京", k=3):
    print(word, cosine)
```

A mistake in settings, input or a query raises `nnlm.NnlmError`, whose message names the cause and \
the way out.
"""
# The parts of `Run`, by the names of their classes.
SUBJECTS = {
    "VectorQueries": "Word and sentence vectors",
    "LanguageQueries": "Language models",
    "CountQueries": "Counts",
    "Searching": "Counts",
    "Tables": "Tokens and tables",
    "ExportQueries": "Exporting",
    "Run": "Evaluating",
}
# Shared between our own modules, and no promise to users.
INTERNAL = {"are_sentences", "language_model", "query_id", "query_tokens", "reader"}


def page() -> str:
    lines = [OPENING, "## Building and opening\n"]
    lines += [*_entry("nnlm.build", nnlm.build), *_entry("nnlm.load", nnlm.load)]
    for part in sorted(nnlm.Run.__mro__[:-1], key=lambda part: [*SUBJECTS].index(part.__name__)):
        if (heading := f"## {SUBJECTS[part.__name__]}\n") not in lines:
            lines.append(heading)
        if part.__doc__ and part is not nnlm.Run:
            lines.append(_prose(part))
        for name, member in vars(part).items():
            if not name.startswith("_") and name not in INTERNAL:
                lines += _entry(f"run.{name}", member)
    lines += ["## Cutting text with no run\n", "### nnlm.Tokenizer\n", _prose(nnlm.Tokenizer)]
    return "\n".join([*lines, *_entry("tokenizer.cut", nnlm.Tokenizer.cut)])


def _entry(name: str, member: Any) -> Iterator[str]:
    is_called = not isinstance(member, property | cached_property)
    function = member if is_called else getattr(member, "fget", None) or member.func
    # From the source, where the names that only mypy imports need no evaluating.
    (node,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    assert isinstance(node, ast.FunctionDef) and node.returns
    node.args.args = [each for each in node.args.args if each.arg != "self"]
    for each in [*node.args.args, *node.args.kwonlyargs]:
        each.annotation = None
    arguments, result = ast.unparse(node.args), ast.unparse(node.returns).strip("'")
    call = f"{name}({arguments}) -> {result}" if is_called else f"{name}: {result}"
    yield from (f"### {name}\n", f"`{call.replace("'", '"')}`\n", _prose(function))


def _prose(member: Any) -> str:
    assert member.__doc__, f"{member.__qualname__} is public, and needs a docstring."
    paragraphs = inspect.cleandoc(member.__doc__).split("\n\n")
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs) + "\n"


if __name__ == "__main__":
    print(page(), end="")
