#pragma once

namespace meshplan {

// The visitor for std::visit, from one lambda an alternative.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace meshplan
