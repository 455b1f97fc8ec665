// A linked library or a plugin.
#include <pmc/scope.hpp>

#ifndef MODULE
#define MODULE module
#endif
#define TEXT_OF(name) #name
#define TEXT(name) TEXT_OF(name)

extern "C" [[gnu::visibility("default")]] void MODULE() { PMC_SCOPE(TEXT(MODULE)); }
