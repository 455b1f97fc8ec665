// One event's count over an interval, with how far it can be trusted.
#pragma once

#include <pmc/detail/counters/count_data.hpp>

#include <optional>
#include <string>

PMC_DETAIL_API_BEGIN

/// What one event counted, or why it has no value.
class count {
public:
    count() noexcept = default;
    PMC_DETAIL_HIDDEN explicit count(detail::count_data data) noexcept : data_(std::move(data)) {}

    /// The count, scaled where needed. Empty unless the quality is exact or scaled.
    std::optional<std::uint64_t> value() const noexcept {
        if (data_.quality == pmc::quality::exact) return data_.raw;
        if (data_.quality != pmc::quality::scaled) return std::nullopt;
        return detail::multiply_divide(data_.raw, data_.enabled, data_.running);
    }

    pmc::quality quality() const noexcept { return data_.quality; }
    pmc::source source() const noexcept { return data_.source; }

    /// How far the counter advanced while it ran. This is no measurement; value() is.
    std::uint64_t raw() const noexcept { return data_.raw; }

    /// The share of the interval that is known to be counted, from 0 to 1.
    double coverage() const noexcept {
        if (data_.quality == pmc::quality::exact) return 1;
        if (data_.quality != pmc::quality::scaled) return 0;
        return data_.share_of_calls * static_cast<double>(data_.running) /
               static_cast<double>(data_.enabled);
    }

    /// Why the count is not exact, and the remedy. Empty if it is exact.
    std::string reason() const {
        return data_.reason ? *data_.reason : detail::usual_reason(data_.quality);
    }

private:
    friend const detail::count_data& data_of(const count& value) noexcept { return value.data_; }
    detail::count_data data_;
};

PMC_DETAIL_API_END
