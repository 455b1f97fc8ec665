// Watching the threads that a sampler's target had at the start.
#pragma once

#include <pmc/detail/os/process_threads.hpp>
#include <pmc/detail/sampling/function_names.hpp>
#include <pmc/detail/sampling/request.hpp>
#include <pmc/target.hpp>

PMC_DETAIL_BEGIN

/// In this process, it lets function_at name code that is unloaded before anyone asks. On a process
/// target, it notices later threads.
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

PMC_DETAIL_END
