// Compiles only if each of our entries has the real header's place, and each that we serve its
// type.
#include <onnxruntime_c_api.h>

#include <cstddef>
#include <type_traits>

using os_char = ORTCHAR_T;

enum Slot {
#define SERVED(result, name, parameters) name,
#define INERT(name) name,
#define ABSENT(name) name,
#define PROVIDER(name) name,
#include "../../tools/ort_c/entries.def"
    slot_count
};

static_assert(sizeof(OrtApi) == slot_count * sizeof(void *), "the tables differ in length");

// The real entries are noexcept.
template <typename Entry, typename Ours>
constexpr bool has_type = std::is_convertible_v<Entry, std::add_pointer_t<Ours>>;

#define INERT(name) static_assert(offsetof(OrtApi, name) == name * sizeof(void *), #name);
#define ABSENT(name)                                                                               \
    INERT(name)                                                                                    \
    static_assert(std::is_same_v<decltype(result_of(OrtApi::name)), OrtStatus *>, #name);
#define PROVIDER(name) ABSENT(name)
#define SERVED(result, name, parameters)                                                           \
    INERT(name) static_assert(has_type<decltype(OrtApi::name), result parameters>, #name);

template <typename Result, typename... Parameters> Result result_of(Result (*)(Parameters...));

#include "../../tools/ort_c/entries.def"
