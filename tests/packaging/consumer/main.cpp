#include <pmc/pmc.hpp>

#if defined(PMC_COMPILED)
#error "the default must be header-only"
#endif

int main() { PMC_SCOPE("consumer_scope"); }
