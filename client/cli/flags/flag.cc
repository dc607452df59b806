#include "client/cli/flags/flag.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/cli/flags/enums.h"
#include "client/cli/flags/fields.h"

namespace meshplan::cli {

std::vector<const Flag*> Syntax::flags() const {
  std::vector<const Flag*> all;
  for (const FlagGroup& group : groups) {
    for (const Flag& flag : group.flags) all.push_back(&flag);
  }
  return all;
}

bool IsNegatable(const Flag& flag) {
  if (!flag.value.empty() || flag.implies != "true") return false;
  const google::protobuf::FieldDescriptor* field = FindRequestField(flag.field);
  return field != nullptr && field->has_presence();
}

std::vector<Spelling> SpellingsOf(const Flag& flag) {
  const bool negatable = IsNegatable(flag);
  std::vector<Spelling> spellings;
  for (const absl::string_view name : absl::StrSplit(flag.names, ' ')) {
    if (name[0] != '-') continue;
    spellings.push_back({std::string(name)});
    if (negatable) spellings.push_back({absl::StrCat("--no-", name.substr(2)), true});
  }
  return spellings;
}

std::vector<std::string> ChoicesOf(const Flag& flag) {
  if (absl::StrContains(flag.value, '|')) return absl::StrSplit(flag.value, '|');
  const google::protobuf::FieldDescriptor* field = FindRequestField(flag.field);
  if (flag.value.empty() || field == nullptr || field->enum_type() == nullptr) return {};
  return EnumWords(*field->enum_type());
}

std::string FlagFor(const Syntax& syntax, absl::string_view field) {
  // Of Model, Cluster and File, one flag sets whichever source applies.
  absl::string_view whole = field;
  for (const char* source : {".name", ".file", ".hf_config"}) absl::ConsumeSuffix(&whole, source);
  // A search names the layout's dimensions in its space.
  absl::string_view dimension = field;
  const std::string pin =
      absl::ConsumePrefix(&dimension, "layout.") ? absl::StrCat("space.", dimension) : "";
  const std::string file = absl::StrCat(field, ".file");
  for (const absl::string_view wanted :
       std::initializer_list<absl::string_view>{field, whole, pin, file}) {
    for (const Flag* flag : syntax.flags()) {
      if (!wanted.empty() && flag->field == wanted) return std::string(flag->name());
    }
  }
  return std::string(field);
}

}  // namespace meshplan::cli
