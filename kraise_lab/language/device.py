"""Every device-side name of numba.cuda."""

from kraise_lab.language.symbols import VECTOR_TYPES, Symbol

threadIdx = Symbol("cuda.threadIdx")
blockIdx = Symbol("cuda.blockIdx")
blockDim = Symbol("cuda.blockDim")
gridDim = Symbol("cuda.gridDim")
laneid = Symbol("cuda.laneid")
warpsize = Symbol("cuda.warpsize")
grid = Symbol("cuda.grid")
gridsize = Symbol("cuda.gridsize")
shared = Symbol("cuda.shared")
local = Symbol("cuda.local")
const = Symbol("cuda.const")
atomic = Symbol("cuda.atomic")
cg = Symbol("cuda.cg")
libdevice = Symbol("cuda.libdevice")
fp16 = Symbol("cuda.fp16")

syncthreads = Symbol("cuda.syncthreads")
syncthreads_and = Symbol("cuda.syncthreads_and")
syncthreads_or = Symbol("cuda.syncthreads_or")
syncthreads_count = Symbol("cuda.syncthreads_count")
syncwarp = Symbol("cuda.syncwarp")
threadfence = Symbol("cuda.threadfence")
threadfence_block = Symbol("cuda.threadfence_block")
threadfence_system = Symbol("cuda.threadfence_system")
nanosleep = Symbol("cuda.nanosleep")

shfl_sync = Symbol("cuda.shfl_sync")
shfl_up_sync = Symbol("cuda.shfl_up_sync")
shfl_down_sync = Symbol("cuda.shfl_down_sync")
shfl_xor_sync = Symbol("cuda.shfl_xor_sync")
all_sync = Symbol("cuda.all_sync")
any_sync = Symbol("cuda.any_sync")
eq_sync = Symbol("cuda.eq_sync")
ballot_sync = Symbol("cuda.ballot_sync")
match_any_sync = Symbol("cuda.match_any_sync")
match_all_sync = Symbol("cuda.match_all_sync")
activemask = Symbol("cuda.activemask")
lanemask_lt = Symbol("cuda.lanemask_lt")

popc = Symbol("cuda.popc")
brev = Symbol("cuda.brev")
clz = Symbol("cuda.clz")
ffs = Symbol("cuda.ffs")
fma = Symbol("cuda.fma")
cbrt = Symbol("cuda.cbrt")
selp = Symbol("cuda.selp")

globals().update(VECTOR_TYPES)

__all__ = [name for name, thing in list(globals().items()) if isinstance(thing, Symbol)]
