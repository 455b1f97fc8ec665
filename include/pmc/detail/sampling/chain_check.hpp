// Noticing call chains that were cut short. The kernel follows frame pointers, and stops without a
// word at the first that is not one.
#pragma once

#include <pmc/detail/symbols/mappings.hpp>
#include <pmc/sample.hpp>

#include <algorithm>
#include <array>

PMC_DETAIL_BEGIN

inline constexpr const char* short_chains_warning =
    "pmc: most call chains look cut short; build the sampled code, and the libraries in which it "
    "spends its time, with -fno-omit-frame-pointer\n";

/// All code has a caller, so a chain that gives none, or one outside all code, is cut short.
class chain_check {
public:
    /// Keeps samples that are evenly spread over all so far.
    void note(const sample& taken) noexcept {
        if (seen_++ % stride_ != 0) return;
        if (kept_ == callers_.size()) {
            kept_ /= 2;
            stride_ *= 2;
            for (size_t at = 0; at < kept_; ++at) callers_[at] = callers_[2 * at];
        }
        const std::vector<u64>& chain = taken.call_chain();
        callers_[kept_++] = {chain.size() > 1 ? chain[1] : 0, taken.process()};
    }

    /// Only this process's code is known, so in another any caller passes.
    [[nodiscard]] bool looks_cut_short(int own_process) const {
        constexpr size_t fewest_to_judge = 10;
        if (kept_ < fewest_to_judge) return false;
        std::vector<std::pair<u64, u64>> code;
        for_each_code_mapping("/proc/self/maps", [&](const code_mapping& mapping) {
            code.emplace_back(mapping.start, mapping.end);
        });
        size_t cut = 0;
        for (size_t at = 0; at < kept_; ++at) {
            const caller& found = callers_[at];
            const auto holds = [&](const std::pair<u64, u64>& range) {
                return range.first <= found.address && found.address < range.second;
            };
            if (found.address == 0 || (found.process == own_process && !code.empty() &&
                                       std::none_of(code.begin(), code.end(), holds)))
                ++cut;
        }
        return 2 * cut > kept_;
    }

private:
    struct caller {
        u64 address;
        int process;
    };

    std::array<caller, 64> callers_{};
    size_t kept_ = 0;
    u64 seen_ = 0;
    u64 stride_ = 1;
};

PMC_DETAIL_END
