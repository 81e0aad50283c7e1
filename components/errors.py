"""The one error that reaches users as a message instead of a traceback."""


class UserError(Exception):
    """A cause that the user can mend. The message names it and, where possible, the remedy."""

    exit_status = 2
