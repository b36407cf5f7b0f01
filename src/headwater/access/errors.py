"""Refusals that the server tells apart."""

from headwater.model.errors import UsageError


class FieldError(UsageError):
    """One value is wrong. A form shows the message beside the field of this name."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(field, message)
        self.field, self.message = field, message

    def __str__(self) -> str:
        return self.message


class NotFoundError(UsageError):
    """There is no such thing, or none that the caller may know of."""


class ForbiddenError(UsageError):
    """The caller is known, and may not do this."""


class SignInError(UsageError):
    """The credentials are missing or wrong."""

    @property
    def headers(self) -> dict[str, str]:
        """For HTTP's answer."""
        return {"WWW-Authenticate": "Bearer"}


class TooManyAttemptsError(SignInError):
    def __init__(self, seconds: int) -> None:
        super().__init__(seconds)
        self.seconds = seconds

    @property
    def headers(self) -> dict[str, str]:
        return {"Retry-After": str(self.seconds)}

    def __str__(self) -> str:
        wait = "a minute" if self.seconds <= 60 else f"{-(-self.seconds // 60)} minutes"
        return f"Too many sign-ins have failed. Try again in {wait}."
