// The runtime has to come from the library, since this header has none.
#include <pmc/scope.hpp>

#if !defined(PMC_COMPILED)
#error "linking the compiled library must define PMC_COMPILED"
#endif

int main() { PMC_SCOPE("consumer_scope"); }
