"""Settings that are stored as JSON with a format version."""

from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from unisono.errors import UnisonoError
from unisono.text.files import PathLike, read_text, write_whole

FORMAT = 1


class Record(BaseModel):
    """A misspelt key or an infinite number is an error, never ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Stored(Record):
    format: int = FORMAT

    @classmethod
    def load(cls, path: PathLike) -> Self:
        try:
            stored = cls.model_validate_json(read_text(path))
        except ValidationError as error:
            problems = {".".join(map(str, problem["loc"])): problem for problem in error.errors()}
            key = "kind" if "kind" in problems else next(iter(problems))
            detail = f"{key}: {problems[key]['msg']}" if key else problems[key]["msg"]
            raise UnisonoError(
                f"{path} is not a profile for this command ({detail}). Mend it, or tune again."
            ) from None
        if stored.format != FORMAT:
            raise UnisonoError(f"{path} has format {stored.format}, and this Unisono reads {FORMAT}. Upgrade Unisono.")
        return stored

    def save(self, path: PathLike | None) -> None:
        with write_whole(path) as file:
            file.write(self.model_dump_json(indent=1) + "\n")
