"""Settings that are stored as JSON with a format version."""

from typing import ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from unisono.errors import UnisonoError
from unisono.text.files import PathLike, read_text, write_whole

FORMAT = 1


class Record(BaseModel):
    """A misspelt key or an infinite number is an error, never ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def first_problem(error: ValidationError) -> str:
    """A wrong format or kind comes first, as it explains the rest."""
    problems = {".".join(map(str, problem["loc"])): problem["msg"] for problem in error.errors()}
    key = next((key for key in ("format", "kind") if key in problems), next(iter(problems)))
    message = problems[key].removeprefix("Value error, ").replace("Extra inputs are not permitted", "unknown key")
    return f"{key}: {message}" if key else message


class Stored(Record):
    format: int = FORMAT
    complaint: ClassVar[str] = "{path} is not a profile for this command ({detail}). Mend it, or tune again."

    @field_validator("format")
    @classmethod
    def _known(cls, number: int) -> int:
        if number != FORMAT:
            raise ValueError(f"it has format {number}, and this Unisono reads {FORMAT}")
        return number

    @classmethod
    def load(cls, path: PathLike) -> Self:
        try:
            return cls.model_validate_json(read_text(path))
        except ValidationError as error:
            if any(problem["loc"] == ("format",) for problem in error.errors()):
                raise UnisonoError(f"Cannot open {path} ({first_problem(error)}). Upgrade Unisono.") from None
            raise UnisonoError(cls.complaint.format(path=path, detail=first_problem(error))) from None

    def save(self, path: PathLike | None) -> None:
        with write_whole(path) as file:
            file.write(self.model_dump_json(indent=1) + "\n")
