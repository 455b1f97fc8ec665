// An array whose size is chosen once. Each new element type of std::vector would cost every user
// several times as much to compile.
#pragma once

#include <pmc/os/integers.hpp>

PMC_DETAIL_BEGIN
namespace detail {

template <class Element>
class fixed_array {
public:
    explicit fixed_array(size_t size) : elements_(new Element[size]()), size_(size) {}
    fixed_array(fixed_array&& other) noexcept : elements_(other.elements_), size_(other.size_) {
        other.elements_ = nullptr;
        other.size_ = 0;
    }
    fixed_array& operator=(fixed_array&&) = delete;
    ~fixed_array() { delete[] elements_; }

    [[nodiscard]] PMC_DETAIL_INLINE size_t size() const noexcept { return size_; }
    [[nodiscard]] PMC_DETAIL_INLINE const Element* begin() const noexcept { return elements_; }
    [[nodiscard]] PMC_DETAIL_INLINE const Element* end() const noexcept {
        return elements_ + size_;
    }
    PMC_DETAIL_INLINE Element& operator[](size_t at) const noexcept { return elements_[at]; }

private:
    Element* elements_;
    size_t size_;
};

} // namespace detail
PMC_DETAIL_END
