// What a sampler watches for beside its samples: threads that it misses, and call chains that end
// early.
#pragma once

#include <pmc/detail/sampling/function_names.hpp>
#include <pmc/detail/sampling/request.hpp>

#include <algorithm>
#include <array>

PMC_DETAIL_BEGIN

/// Watches the threads that a target had at the start. In this process, that lets function_at name
/// code that is unloaded before anyone asks. On a process target, it notices later threads.
class target_watch {
public:
    target_watch(target whom, std::vector<int> threads)
        : whom_(whom), threads_(std::move(threads)) {}
    target_watch(const target_watch&) = delete;
    target_watch& operator=(const target_watch&) = delete;

    ~target_watch() {
        if (names_ == nullptr || !mark_.same_process()) return;
        for (const auto& watch : watches_) names_->stop_following(watch);
    }

    void begin() {
        const std::vector<int> own = list_threads(current_process_id());
        if (threads_[0] == 0 || std::find(own.begin(), own.end(), threads_[0]) != own.end())
            names_ = &function_names::shared();
        if (names_ == nullptr && whom_.type() != target::kind::process) return;
        for (const int thread : threads_) {
            watches_.push_back(make_hidden_shared<thread_watch>(thread));
            if (names_ != nullptr) names_->follow(watches_.back());
        }
    }

    /// Whether a process target has started a thread or a process since, or may have.
    [[nodiscard]] bool saw_later_threads() const {
        if (whom_.type() != target::kind::process || !mark_.same_process()) return false;
        for (const auto& watch : watches_)
            if (names_ != nullptr ? names_->may_have_forked(*watch) : watch->may_have_forked())
                return true;
        const std::vector<int> now = list_threads(whom_.id());
        return std::any_of(now.begin(), now.end(), [this](int thread) {
            // /proc goes on listing a thread for a while after it has ended.
            return std::find(threads_.begin(), threads_.end(), thread) == threads_.end() &&
                   probe_thread(thread) != ESRCH;
        });
    }

private:
    target whom_;
    std::vector<int> threads_;
    fork_mark mark_;
    function_names* names_ = nullptr; // null for another process
    hidden_vector<std::shared_ptr<thread_watch>> watches_;
};

inline constexpr const char* short_chains_warning =
    "pmc: most call chains look cut short; build the sampled code, and the libraries in which it "
    "spends its time, with -fno-omit-frame-pointer\n";

/// The kernel follows frame pointers, and stops without a word at the first that is not one. All
/// code has a caller, so a chain that gives none, or one outside all code, is cut short.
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
