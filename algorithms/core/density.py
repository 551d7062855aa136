"""Choose between the dense and the sparse form of a matrix, for methods that multiply rows."""

from scipy import sparse

from algorithms.core.arrays import Matrix
from algorithms.core.tabular import kernel_form

# Vector code gets through a dense product faster than scalar code skips the zeros of a matrix
# that is fuller than this.
_DENSE_FROM = 0.15


def fastest_form(X: Matrix) -> Matrix:
    """X, made dense if it is sparse in name only."""
    full = sparse.issparse(X) and X.nnz >= _DENSE_FROM * X.shape[0] * X.shape[1]
    return X.toarray() if full else X


def in_form_of(model: Matrix, X: Matrix) -> Matrix:
    """X, dense if `model` is dense and sparse if it is sparse."""
    if sparse.issparse(model) == sparse.issparse(X):
        return X
    return X.toarray() if sparse.issparse(X) else kernel_form(sparse.csr_array(X))
