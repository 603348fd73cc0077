"""--help in the notation of a manual page. Typer's own shows Python's types, as in `GOAL <list[str]>`."""

from typing import Any

from typer.core import TyperCommand, TyperGroup


def choices(parameter: Any) -> list[str]:
    return [choice.value for choice in parameter.type_descriptor.choices or ()]


def label(parameter: Any) -> str:
    """`GOAL`, `--root DIR` or `--format text|json`."""
    value: str = parameter.metavar or "|".join(choices(parameter))
    if parameter.param_type_name == "argument":
        return value
    return f"{', '.join(sorted(parameter.opts, key=len))} {value}".rstrip()


def rows(parameters: list[Any]) -> list[tuple[str, str]]:
    return [(label(parameter), parameter.help or "") for parameter in parameters if not parameter.hidden]


def _write(formatter: Any, parameters: list[Any]) -> None:
    for kind, title in (("argument", "Arguments"), ("option", "Options")):
        if found := rows([parameter for parameter in parameters if parameter.param_type_name == kind]):
            with formatter.section(title):
                formatter.write_dl(found, col_max=22)


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        needed = (p for p in self.params if p.required or p.param_type_name == "argument")
        return ["[OPTIONS]", *map(label, needed)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write(formatter, self.get_params(ctx))


class Group(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        self.format_commands(ctx, formatter)
        _write(formatter, self.get_params(ctx))
