// A gate on real work: parsing 1 MB of JSON with nlohmann-json. It needs no PMU on x86-64.
//
//     PMC_BASELINE=costs.txt PMC_BASELINE_UPDATE=1 ./check_json    records
//     PMC_BASELINE=costs.txt ./check_json                          passes
//     PMC_BASELINE=costs.txt ./check_json --regress                fails, and names the function
#include <pmc/check.hpp>

#include <nlohmann/json.hpp>

#include <cstdio>
#include <string>
#include <string_view>

static std::string make_orders() {
    std::string text = "[";
    for (int order = 0; text.size() < 1'000'000; ++order)
        text += R"({"id": )" + std::to_string(order) + R"(, "customer": "customer )" +
                std::to_string(order % 977) + R"(", "paid": true, "prices": [19.5, 4, 120]},)";
    text.back() = ']';
    return text;
}

[[gnu::noinline]] static bool looks_binary(std::string_view text) {
    for (const char letter : text)
        if (letter == '\0') return true;
    return false;
}

/// The regression is to look at the whole text, where its start would do.
static std::size_t load_orders(std::string_view text, bool regress) {
    if (looks_binary(regress ? text : text.substr(0, 4096))) return 0;
    return nlohmann::json::parse(text).size();
}

int main(int count, char** arguments) {
    const bool regress = count > 1 && std::string_view{arguments[1]} == "--regress";
    const std::string text = make_orders();

    const pmc::verdict verdict =
        pmc::check_baseline("orders", [&] { return load_orders(text, regress); });
    std::puts(verdict.message().c_str());
    return verdict || verdict.skipped() ? 0 : 1;
}
