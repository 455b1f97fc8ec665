#include <pmc/scope.hpp>

#include "parts.hpp"

void in_scopes(void (*work)()) {
    PMC_FUNCTION();
    PMC_SCOPE("inner");
    work();
}
