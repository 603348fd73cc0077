"""Results that a later audit of the same run may reuse."""


class StagedMemo:
    """New results count only once `keep` says that the tree held still while they were made."""

    def __init__(self, kept: dict[str, str], dependencies: str) -> None:
        self._kept = kept
        self._scope = dependencies
        self._staged: dict[str, str] = {}

    def get(self, key: str) -> str | None:
        key = f"{self._scope} {key}"
        return self._staged.get(key, self._kept.get(key))

    def put(self, key: str, value: str) -> None:
        self._staged[f"{self._scope} {key}"] = value

    def keep(self) -> None:
        self._kept.update(self._staged)
