"""Whatever goes wrong with a download from the Hugging Face Hub ends in one message."""

from collections.abc import Iterator
from contextlib import contextmanager

from cimnli.errors import CimnliError


class DownloadError(CimnliError):
    """It is neither on the disk nor to be had from the Hub."""


@contextmanager
def downloading(repository: str) -> Iterator[None]:
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    try:
        yield
    except CimnliError:
        raise
    except Exception as error:  # a stall or a dropped connection comes as its HTTP library's own error
        causes = list(_causes(error))
        if any(isinstance(cause, GatedRepoError) for cause in causes):
            mend = f"It is gated: accept its terms at https://huggingface.co/{repository}, then run `hf auth login`"
        elif any(isinstance(cause, RepositoryNotFoundError) for cause in causes):
            mend = "There is no such folder or public repository: check its name, or run `hf auth login`"
        else:
            cause = f"{type(causes[-1]).__name__}: {' '.join(str(causes[-1]).split())[:200]}"
            mend = f"Check the connection to huggingface.co, and run again to continue ({cause})"
        raise DownloadError(f"Could not download {repository}. {mend}.") from None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
