"""Settings from a TOML file: a section for each command, a key for each option."""

import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from typer.core import TyperGroup, TyperOption

from respcli.errors import InputError
from respcli.tables.files import read_bytes

#: The settings that a section takes over from the one around it.
_INHERITED = ("quiet", "log-format", "threads")


class ConfigFile:
    """A settings file. Its values become the options' defaults, so the command line wins."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.settings = tomllib.loads(read_bytes(path).decode("utf-8-sig"))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(f"{path} is not valid TOML: {error}. Correct it.") from error

    def log_format(self, command: str | None) -> str:
        """Return the command's log format, so that faults in this file are written in it."""
        sections = [self.settings]
        for word in (command or "").split():
            section = sections[-1].get(word)
            sections.append(section if isinstance(section, dict) else {})
        named = [each.get("log-format", each.get("log_format")) for each in sections]
        return next(filter(None, reversed(named)), "text")

    def defaults(self, program: Any) -> dict[str, Any]:
        """Check every section, and return the defaults nested as Typer's `default_map`."""
        return self._section(program, self.settings, [], {})

    def _section(
        self, command: Any, settings: Any, name: list[str], inherited: Mapping[str, Any]
    ) -> dict[str, Any]:
        if not isinstance(settings, dict):
            raise InputError(f"{self.path}: write {name[-1]} as a section, [{'.'.join(name)}].")
        settings = {**inherited, **{key.replace("_", "-"): settings[key] for key in settings}}
        if isinstance(command, TyperGroup):
            self._refuse_unknown(settings, [*command.commands, *_INHERITED], name)
            common = {key: settings[key] for key in _INHERITED if key in settings}
            return {
                word: self._section(child, settings.get(word, {}), [*name, word], common)
                for word, child in command.commands.items()
            }
        options = {
            spelling.lstrip("-"): option
            for option in command.params
            if isinstance(option, TyperOption) and option.name != "config"
            for spelling in option.opts
        }
        self._refuse_unknown(settings, list(options), name)
        return {
            options[key].name: self._value(options[key], value, key)
            for key, value in settings.items()
        }

    def _refuse_unknown(
        self, settings: Mapping[str, Any], known: list[str], name: list[str]
    ) -> None:
        for key in settings:
            if key not in known:
                place = f"in [{'.'.join(name)}]" if name else "at the top level"
                near = get_close_matches(key, known, n=1)
                remedy = f'Did you mean "{near[0]}"?' if near else f"Known: {', '.join(known)}."
                raise InputError(f'{self.path}: unknown setting "{key}" {place}. {remedy}')

    def _value(self, option: TyperOption, value: Any, key: str) -> Any:
        """Return the value as the command line would give it, for Typer to check alike."""
        if option.is_flag:
            if not isinstance(value, bool):
                raise InputError(f'{self.path}: "{key}" must be true or false, without quotes.')
            return value
        if not option.multiple:
            return self._word(option, value, key)
        if isinstance(value, dict):
            return [
                f"{role}={self._word(option, each, key)}"
                for role, values in value.items()
                for each in _listed(values)
            ]
        return [self._word(option, each, key) for each in _listed(value)]

    def _word(self, option: TyperOption, value: Any, key: str) -> str:
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise InputError(f'{self.path}: "{key}" takes a number, or text in quotes.')
        if option.type_descriptor.is_path and value != "-":
            # cron starts in the home directory, so a path is taken from the file's own folder.
            return str(self.path.parent / Path(str(value)).expanduser())
        return str(value)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
