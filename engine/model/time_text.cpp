#include "model/time_text.hpp"

#include <fmt/chrono.h>

#include <chrono>

namespace tailrace {

int64_t microseconds_now() {
    using namespace std::chrono;
    return duration_cast<microseconds>(system_clock::now().time_since_epoch()).count();
}

std::string time_text(int64_t microseconds) {
    const std::chrono::microseconds time(microseconds);
    const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
    const std::tm day = fmt::gmtime(static_cast<std::time_t>(seconds.count()));
    return fmt::format("{:04}-{:02}-{:02} {:02}:{:02}:{:02}.{:06}", day.tm_year + 1900, day.tm_mon + 1, day.tm_mday,
                       day.tm_hour, day.tm_min, day.tm_sec, (time - seconds).count());
}

}  // namespace tailrace
