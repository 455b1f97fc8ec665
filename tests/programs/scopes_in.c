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

static void look_up(void) {
    PMC_SCOPE_EVERY("look_up", 10);
    module();
}

int main(void) {
    PMC_FUNCTION();
    for (unsigned call = 0; call < 10000; ++call) look_up();
    for (unsigned last = 1; last <= 3; ++last) count_to(last);
    return 0;
}
