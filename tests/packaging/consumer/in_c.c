/* A program that is written wholly in C. */
#include <pmc/scope.h>

int main(void) { PMC_SCOPE("consumer_scope"); }
