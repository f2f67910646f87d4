// A frame in squads of up to 32 threads. Compiled once for each operation that has them.
#define LACLI_SQUADS in_warp
#include "cuda/squads/group.cuh"
