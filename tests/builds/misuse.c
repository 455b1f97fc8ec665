/* Compiles as it stands, in C and in C++, and must not with a PERIOD that is no constant from 1 up.
 */
#include <pmc/scope.h>

#if !defined(PERIOD)
#define PERIOD 10
#endif

int use(int variable) {
    PMC_SCOPE_EVERY("literal", PERIOD);
    return variable;
}
