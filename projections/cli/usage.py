"""Help and usage errors. Typer sets help under headings only with Rich, which is slow to import, so it is done here."""

from collections import defaultdict
from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

from ledger.errors import without_credentials

# Typer does not export the types of its contexts and formatters.
Context = Any
Formatter = Any
Sections = dict[str, list[tuple[str, str]]]  # names and their descriptions, by heading


class Group(TyperGroup):
    def format_commands(self, ctx: Context, formatter: Formatter) -> None:
        width = max(map(len, self.commands))
        sections: Sections = defaultdict(list)
        for name, command in self.commands.items():
            heading = getattr(command, "rich_help_panel", None) or "Commands"
            sections[heading].append((name.ljust(width), str(command.help).splitlines()[0]))
        _write(sections, formatter)

    def invoke(self, ctx: Context) -> object:
        """A usage error repeats what was typed, which may be a URL with a password."""
        try:
            return super().invoke(ctx)
        except typer.TyperException as error:
            error.message = without_credentials(error.message)
            raise


class Command(TyperCommand):
    def format_options(self, ctx: Context, formatter: Formatter) -> None:
        sections: Sections = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, TyperArgument):
                sections["Arguments"].append((str(parameter.metavar), str(parameter.help)))
            elif row := parameter.get_help_record(ctx):
                heading = getattr(parameter, "rich_help_panel", None) or "Options"
                sections.setdefault(heading, []).append(row)
        _write(sections, formatter)

    def format_epilog(self, ctx: Context, formatter: Formatter) -> None:
        """The examples, unwrapped so that they can be copied."""
        with formatter.section("Examples"):
            for example in str(self.epilog).splitlines():
                formatter.write(f"  {example.strip()}\n")


def _write(sections: Sections, formatter: Formatter) -> None:
    for heading, rows in sections.items():
        with formatter.section(heading):
            formatter.write_dl(rows)
