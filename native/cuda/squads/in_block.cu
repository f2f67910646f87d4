// A frame in squads of several warps. Compiled once for each operation that has them.
#define LACLI_SQUADS in_block
#include "cuda/squads/group.cuh"
