/* Scopes in C, around one in C++. */
#include <pmc/scope.h>

void module(void);

static void count_to(unsigned last) {
    PMC_FUNCTION();
    for (unsigned step = 1;; ++step) {
        PMC_SCOPE("step");
        module();
        if (step == last) break;
    }
    pmc_add_items(last);
}

int main(void) {
    PMC_FUNCTION();
    for (unsigned last = 1; last <= 3; ++last) count_to(last);
    return 0;
}
