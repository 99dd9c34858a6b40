#include "corner.h"

namespace values {
struct Point { int x; float y; };
struct Box { Point low, high; short tags[2]; };
__device__ Point moved(Point p, int by) { p.x += by; return p; }
CORNER(structs_are_copied) {
    Point a = {in[1], 2.5f}, b = a;
    b.x = 9; PUT(a.x); PUT(moved(a, 4).x); PUT(a.x);
    Box box = {a, {3}, {7, 8}}, other;
    other = box; other.high = in[1] ? b : a; box.tags[in[1]] = 0;
    PUT(other.high.x); REAL(box.high.y); PUT(other.tags[1]); a = {5, 6}; REAL(a.y); a = a; PUT(a.x);
    a = Point{int(a.y), float(a.x)}; PUT(a.x); REAL(a.y); PUT(Point().x); PUT(sizeof(Box));
}
}

namespace operators {
struct Complex {
    float re, im;
    __device__ Complex(float re = 0, float im = 0) : re(re), im(im) {}
    __device__ Complex operator*(const Complex& o) const { return {re * o.re - im * o.im, re * o.im + im * o.re}; }
    __device__ Complex& operator+=(const Complex& o) { re += o.re; im += o.im; return *this; }
    __device__ Complex operator-() const { return Complex(-re, -im); }
    __device__ float& operator[](int part) { return part ? im : re; }
    __device__ explicit operator bool() const { return re || im; }
    __device__ friend Complex operator+(Complex a, const Complex& b) { return a += b; }
};
CORNER(overloaded_operators) {
    Complex z, c(in[1] * 0.5f, -0.25f), several[3];
    for (int i = 0; i < in[3]; ++i) several[i] = z = z * z + c;
    REAL(z.re); REAL((-z).im); REAL(several[in[1]].im); (z += 1) += z; REAL(z[0]); z[in[1]] = 4; REAL(z.im);
    PUT(bool(z)); PUT(Complex() ? 1 : 0); REAL((2 + c).re);
}
}

namespace construction {
struct Counter { int n = 5; __device__ int next() { return n++; } };
struct Ordered {
    int first, second, third = first + 100;
    Counter inner;
    __device__ Ordered(Counter& c) : second(c.next()), first(c.next()) {}
    __device__ Ordered(Counter& c, int extra) : Ordered(c) { second += extra; }
};
struct Defaults { int a = 1, b = a + 1; float c; Counter counters[2]; };
CORNER(constructors_and_default_members) {
    Counter c;
    Ordered o(c), p(c, in[30]);
    PUT(o.first); PUT(o.second); PUT(o.third); PUT(o.inner.n); PUT(p.second);
    Defaults d, e{in[7]}, f = {}, many[2] = {{3, 4}};
    PUT(d.b); PUT(e.b); REAL(f.c); PUT(f.counters[1].n); PUT(many[0].b); PUT(many[in[1]].b); REAL(Defaults().c);
}
}

namespace copying {
struct Tracked {
    int copies = 0, value;
    __device__ Tracked(int value) : value(value) {}
    __device__ Tracked(const Tracked& o) : copies(o.copies + 1), value(o.value) {}
    __device__ Tracked& operator=(const Tracked& o) { copies = o.copies + 10; value = o.value; return *this; }
};
struct Holder { int before; Tracked inner[2]; };
__device__ int by_value(Tracked t) { return t.copies; }
__device__ Tracked make(int n) { return Tracked(n); }
CORNER(copy_constructors) {
    Tracked a(in[3]), b = a, c = make(4);
    PUT(b.copies); PUT(c.copies); PUT(by_value(b)); PUT(by_value(5)); c = b; PUT(c.copies); PUT(c.value);
    Holder h = {1, {a, 2}};
    PUT(h.inner[0].copies); PUT(h.inner[1].copies); PUT(h.before);
}
}

namespace destruction {
struct Guard {
    int& log; int digit;
    __device__ Guard(int& log, int digit) : log(log), digit(digit) {}
    __device__ ~Guard() {}
    __device__ void note() const { log = log * 10 + digit; }
};
CORNER(reference_members) {
    int log = 0;
    Guard a(log, in[1]);
    for (int i = 2; i < in[4]; ++i) { Guard b(log, i); b.note(); a.note(); }
    PUT(log);
}
}

namespace inheritance {
struct Empty { __device__ int seven() const { return 7; } };
struct Base { int a; __device__ Base(int a) : a(a) {} __device__ int name() const { return a; } };
struct Other { long long b = 20; __device__ void bump() { ++b; } };
struct Derived : Empty, Base, Other {
    char c;
    __device__ Derived(int n) : Base(n), c(n + 1) {}
    __device__ int name() const { return 100 + Base::name(); }
};
CORNER(base_classes) {
    Derived d(in[3]);
    Other* other = &d; Base sliced = d; Base& view = d;
    other->bump(); d.bump(); view.a = 4;
    PUT(d.b); PUT(d.name()); PUT(sliced.name()); PUT(static_cast<Derived*>(other)->c); PUT(d.seven()); PUT(sizeof d);
}
}

namespace curious {
template <class Self> struct Doubler { __device__ int twice() const { return 2 * static_cast<const Self*>(this)->value; } };
template <class T> struct Store { T kept; __device__ Store(T kept) : kept(kept) {} };
template <class T> struct Number : Store<T> { int value; __device__ Number(T n) : Store<T>(n), value(n + 1) {} __device__ T sum() { return this->kept + value; } };
struct Plain : Doubler<Plain> { int value; };
CORNER(bases_that_are_templates) {
    Plain p; p.value = in[8]; PUT(p.twice());
    Number<long> n(in[4]), copy = n; PUT(copy.sum());
}
}

namespace memory {
struct Particle { char kind; double mass; float position[3]; __device__ void push(int axis) { position[axis] += mass; } };
CORNER(structs_in_memory) {
    __shared__ Particle shared[3];
    Particle* global = reinterpret_cast<Particle*>(in + 40);
    for (int i = 0; i < in[3]; ++i) shared[i] = {char('a' + i), i * 1.5, {1, 2, 3}};
    shared[in[2]].push(in[1]); global[1] = shared[2]; (global + 1)->push(0);
    Particle local = global[in[1]];
    PUT(local.kind); REAL(local.position[0]); REAL(local.position[in[1]]); PUT(sizeof(Particle)); PUT(&global[1].mass - &global->mass);
}
}

namespace views {
struct Matrix { int width, stride; int* elements; __device__ int& at(int r, int c) const { return elements[r * stride + c]; } };
__device__ Matrix corner_of(Matrix m, int r, int c) { Matrix part; part.width = 2; part.stride = m.stride; part.elements = &m.at(r, c); return part; }
struct Cursor { const int* at; __device__ int operator*() const { return *at; } __device__ Cursor operator++(int) { return {at++}; } __device__ const Cursor* operator->() const { return this; } };
CORNER(structs_that_hold_pointers) {
    Matrix whole = {8, 8, in};
    for (int i = 0; i < in[2]; ++i) { Matrix part = corner_of(whole, i, 2 * i); PUT(part.at(1, 1)); whole = part; }
    Cursor cursor{in + 5}; PUT(*cursor++); PUT(*cursor); PUT(cursor->at[1]);
}
}

namespace fields {
struct Packed { unsigned low : 3; int middle : 5; unsigned : 2; unsigned high : 20; bool flag : 1; char after; };
CORNER(bit_fields) {
    Packed p = {9u + in[0], -3, 77, true, 'x'}, q;
    PUT(p.low); PUT(p.middle); PUT(p.high); PUT(p.flag); PUT(p.after); PUT(p.middle = 17); PUT(++p.low); p.low += 7; PUT(p.low);
    q.high = in[5]; PUT(q.high); q = p; PUT(q.middle); PUT(q.low - 2 < 0); PUT(sizeof p);
}
}

namespace statics {
struct Config { static constexpr int size = 4; static constexpr float scale = 0.5f; enum { lanes = 2 }; __device__ static int area() { return size * size; } };
class Hidden { int secret = 3; public: __device__ int get() const { return secret; } __device__ int get() { return -secret; } };
CORNER(static_and_const_members) {
    Config config; Hidden h; const Hidden& view = h;
    PUT(config.size * in[2]); REAL(Config::scale); PUT(config.area() + config.lanes); PUT(h.get()); PUT(view.get());
}
}

namespace bindings {
struct Division { int quotient, rest; };
__device__ Division divide(int a, int b) { return {a / b, a % b}; }
CORNER(structured_bindings) {
    auto [q, r] = divide(in[17], 5);
    int two[2] = {in[1], 2};
    auto& [first, second] = two;
    auto [x, y] = two;
    second += q; x = 50; PUT(r); PUT(two[1]); PUT(first); PUT(x + y);
    std::pair<int, float> pair = std::make_pair(in[2], 0.5f); auto [n, f] = pair; REAL(n * f);
}
}
