#include <pmc/scope.hpp>

#include "scopes_only.hpp"

// A function for another CPU than the rest of its file cannot inline ordinary functions.
#if defined(__x86_64__)
__attribute__((target("arch=core2")))
#endif
void in_scopes(void (*work)()) {
    PMC_FUNCTION();
    PMC_SCOPE("inner");
    PMC_SCOPE_EVERY("rare", 3);
    work();
}
