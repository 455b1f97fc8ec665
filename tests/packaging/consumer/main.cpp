#include <pmc/pmc.hpp>

int main() { PMC_SCOPE("consumer_scope"); }
