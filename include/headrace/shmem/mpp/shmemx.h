/* The place of <shmemx.h> before OpenSHMEM 1.1. */
#include "../shmemx.h"
