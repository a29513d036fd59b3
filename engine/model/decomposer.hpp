#pragma once

#include <unicode/normalizer2.h>

namespace tailrace {

/// Takes letters apart from their accents. Looked up in one place, so that the thread sanitizer sees it made before
/// use.
inline const icu::Normalizer2& decomposer() {
    UErrorCode status = U_ZERO_ERROR;
    static const auto* const instance = icu::Normalizer2::getNFDInstance(status);
    return *instance;
}

}  // namespace tailrace
