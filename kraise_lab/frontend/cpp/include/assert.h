// No guard: as in C, each inclusion looks at NDEBUG afresh.
#undef assert
#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) __kraise::check(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__)
#endif
