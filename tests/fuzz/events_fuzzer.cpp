// A libFuzzer target for event text. The first byte picks a machine. From the top of the tree:
//   clang++ -std=c++17 -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
//       -Iinclude -Itests tests/fuzz/events_fuzzer.cpp -o /tmp/events_fuzzer
//   /tmp/events_fuzzer -dict=tests/fuzz/events.dict -max_len=200 -max_total_time=180
#include "events/invariants.hpp"
#include "events/trees.hpp"

#include <cstdio>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    static const trees::machine machines[] = {
        trees::machine{trees::intel}, trees::machine{trees::hybrid},     trees::machine{trees::amd},
        trees::machine{trees::arm},   trees::machine{trees::big_little}, trees::machine{"", ""}};
    if (size == 0) return 0;
    machines[data[0] % std::size(machines)].enter();
    const std::string_view text{reinterpret_cast<const char*>(data) + 1, size - 1};
    const pmc::detail::event_list list = pmc::detail::parse_events(text);
    const char* rule = invariants::broken_by(list);
    if (pmc::detail::find_event(list, text) >= static_cast<int>(list.events.size()))
        rule = "a lookup stays within the list";
    if (rule == nullptr) return 0;
    (void)std::fprintf(stderr, "broken rule: %s\n", rule);
    std::abort();
}
