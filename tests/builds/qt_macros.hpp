// The lower-case names that Qt defines as macros, with expansions that no other use survives.
#pragma once

#define slots @
#define signals @
#define emit @
#define foreach @
#define forever @
