#include "dsl/elaborate/data.h"

#include "dsl/elaborate/subscripts.h"

namespace tb::dsl {
namespace {

DataStage describeStage(const Value& value) {
  DataStage stage{selectField(value, "name").asString("the name of a stage")};
  const Record& record = *value.getIf<Record>();
  for (const auto& [name, argument] : llvm::zip_equal(record.names(), record.values())) {
    if (name == "name")
      continue;
    if (argument.is<std::string>()) {
      stage.arguments[name] = argument.text();
      continue;
    }
    const std::string what = fmt::format("`{}` of `{}`", name, stage.name);
    std::vector<double> numbers;
    for (const Value& number : argument.is<List>() ? argument.asList(what) : std::vector{argument})
      numbers.push_back(number.asReal(what));
    stage.arguments[name] = numbers;
  }
  return stage;
}

DataDescription::Field describeField(const Value& value) {
  const Value shape = selectField(value, "shape");
  if (shape.is<List>() && llvm::any_of(shape.members()->values, std::mem_fn(&Value::is<None>)))
    throw Error("data", "the size of these images is not known")
        .help("end with a crop or, if they all have one size, give it to `image_set` as `size`");
  DataDescription::Field field{{dtypeNamed(selectField(value, "dtype").asString("a field's type")),
                                shape.asIntegers("a field's shape")}};
  if (const Value limit = selectField(value, "limit"); !limit.is<None>()) {
    field.limit = limit.asInteger("a field's limit");
    if (*field.limit < 1 || !isInteger(field.type.dtype))
      throw Error("data", "a field of {} cannot have the limit {}", nameOf(field.type.dtype),
                  *field.limit);
  }
  return field;
}

} // namespace

DataDescription describeData(const Value& pipeline) {
  const auto* record = pipeline.getIf<Record>();
  if (record == nullptr || record->find("stages") == nullptr)
    throw pipeline.mustBe("the value of `input`", "a data pipeline")
        .help("a pipeline starts with `image_set` or `tensor_set`, from `import data`");
  DataDescription description;
  for (const Value& stage : record->find("stages")->asList("a pipeline's stages"))
    description.stages.push_back(describeStage(stage));
  if (description.stages.empty())
    throw Error("data", "this pipeline has no source");
  const Value fields = selectField(pipeline, "fields");
  for (const Value& field : fields.asList("a pipeline's fields"))
    description.fields.push_back(describeField(field));
  return description;
}

} // namespace tb::dsl
