"""The science of Gibbs Lab, in NumPy and numba. Each subject lists its own public names.

`gibbslab.core.reference` has a short, plain implementation of each fast algorithm.
"""

from . import attention, connections, gibbs, hopfield, io, lattice, regression, sdm
from .attention import *  # noqa: F403
from .connections import *  # noqa: F403
from .errors import UserInputError
from .gibbs import *  # noqa: F403
from .hopfield import *  # noqa: F403
from .io import *  # noqa: F403
from .lattice import *  # noqa: F403
from .regression import *  # noqa: F403
from .sdm import *  # noqa: F403

__all__ = ["UserInputError"]
__all__ += attention.__all__
__all__ += connections.__all__
__all__ += gibbs.__all__
__all__ += hopfield.__all__
__all__ += io.__all__
__all__ += lattice.__all__
__all__ += regression.__all__
__all__ += sdm.__all__
