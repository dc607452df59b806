#include "server/http/openapi.h"

#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/base/embedded_file.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/descriptor.pb.h"
#include "nlohmann/json.hpp"

namespace meshplan {

std::span<const EmbeddedFile> EmbeddedDescriptors();

namespace server {
namespace {

using google::protobuf::FieldDescriptor;
using Json = nlohmann::json;

std::string Comment(const auto& descriptor) {
  google::protobuf::SourceLocation location;
  descriptor.GetSourceLocation(&location);
  return absl::StrReplaceAll(absl::StripAsciiWhitespace(location.leading_comments),
                             {{"\n ", "\n"}});
}

// The schemas of the types that have been referred to.
class Schemas {
 public:
  Json Refer(const auto& type) {
    if (!schemas_.contains(type.name())) schemas_[type.name()] = Define(type);
    return {{"$ref", "#/components/schemas/" + type.name()}};
  }

  Json Body(const google::protobuf::Descriptor& type) {
    return {{"description", Comment(type)},
            {"content", {{"application/json", {{"schema", Refer(type)}}}}}};
  }

  const Json& all() const { return schemas_; }

 private:
  static Json Define(const google::protobuf::EnumDescriptor& type) {
    Json schema = {{"type", "string"}};
    std::string description = Comment(type) + "\n";
    for (int i = 0; i < type.value_count(); ++i) {
      schema["enum"].push_back(type.value(i)->name());
      absl::StrAppend(&description, "\n- `", type.value(i)->name(), "`: ", Comment(*type.value(i)));
    }
    schema["description"] = description;
    return schema;
  }

  Json Define(const google::protobuf::Descriptor& type) {
    Json properties = Json::object();
    for (int i = 0; i < type.field_count(); ++i) {
      const FieldDescriptor& field = *type.field(i);
      std::string description = Comment(field);
      if (const auto* choice = field.real_containing_oneof()) {
        absl::StrAppend(&description, "\n\nOne form of `", choice->name(), "`; give one at most. ",
                        Comment(*choice));
      }
      Json& property = properties[field.name()] = OfField(field);
      property["description"] = description;
    }
    return {{"type", "object"}, {"description", Comment(type)}, {"properties", properties}};
  }

  Json OfField(const FieldDescriptor& field) {
    if (field.is_map()) {
      return {{"type", "object"},
              {"additionalProperties", OfValue(*field.message_type()->map_value())}};
    }
    if (field.is_repeated()) return {{"type", "array"}, {"items", OfValue(field)}};
    return OfValue(field);
  }

  Json OfValue(const FieldDescriptor& field) {
    switch (field.type()) {
      case FieldDescriptor::TYPE_MESSAGE:
        return Refer(*field.message_type());
      case FieldDescriptor::TYPE_ENUM:
        return Refer(*field.enum_type());
      case FieldDescriptor::TYPE_BOOL:
        return {{"type", "boolean"}};
      case FieldDescriptor::TYPE_INT32:
        return {{"type", "integer"}, {"format", "int32"}};
      case FieldDescriptor::TYPE_DOUBLE:
        return {{"type", "number"}, {"format", "double"}};
      case FieldDescriptor::TYPE_BYTES:
        return {{"type", "string"}, {"contentEncoding", "base64"}};
      case FieldDescriptor::TYPE_STRING:
        return {{"type", "string"}};
      default:  // 64-bit integers, which JSON's numbers cannot hold
        return {{"type", "string"}, {"format", field.type_name()}};
    }
  }

  Json schemas_ = Json::object();
};

std::string DescribeApi() {
  google::protobuf::FileDescriptorSet files;
  files.ParseFromString(std::string(EmbeddedDescriptors().front().contents));
  google::protobuf::DescriptorPool pool;
  for (const auto& file : files.file()) pool.BuildFile(file);
  const auto& planner = *pool.FindServiceByName("meshplan.v1.Planner");
  const auto& error = *pool.FindMessageTypeByName("meshplan.v1.Error");

  Json api = {
      {"openapi", "3.1.0"},
      {"info",
       {{"title", "meshplan"}, {"version", MESHPLAN_VERSION}, {"description", Comment(planner)}}}};
  Schemas schemas;
  for (int i = 0; i < planner.method_count(); ++i) {
    const google::protobuf::MethodDescriptor& method = *planner.method(i);
    if (method.server_streaming()) continue;
    api["paths"][HttpPath(method.name())]["post"] = {
        {"operationId", method.name()},
        {"summary", Comment(method)},
        {"requestBody", schemas.Body(*method.input_type())},
        {"responses",
         {{"200", schemas.Body(*method.output_type())}, {"default", schemas.Body(error)}}}};
  }
  api["components"]["schemas"] = schemas.all();
  api["components"]["securitySchemes"]["token"] = {{"type", "http"}, {"scheme", "bearer"}};
  // The empty requirement makes the token optional: not every server asks for one.
  api["security"] = Json::array({Json::object(), Json::object({{"token", Json::array()}})});
  return api.dump(1);
}

}  // namespace

std::string HttpPath(absl::string_view method_name) {
  std::string path = "/v1/";
  for (const char letter : method_name) {
    if (absl::ascii_isupper(letter) && path.back() != '/') path += '-';
    path += absl::ascii_tolower(letter);
  }
  return path;
}

const std::string& OpenApiDescription() {
  static const std::string kDescription = DescribeApi();
  return kDescription;
}

}  // namespace server
}  // namespace meshplan
