"""Prints definitions of the chart's custom resources for an API server, made from published models of them."""

import json

from cloudcoil.models.keda.v1alpha1 import ScaledObject, TriggerAuthentication
from cloudcoil.models.prometheus_operator.v1 import PodMonitor, PrometheusRule

KEPT = ("type", "required", "enum", "pattern", "minimum", "maximum", "minLength", "minItems")


def structural(schema, definitions):
    """Kubernetes takes no references, and no choice of types but that of a number or a string."""
    if "$ref" in schema:
        return structural(definitions[schema["$ref"].split("/")[-1]], definitions)
    if "anyOf" in schema:
        choices = [structural(choice, definitions) for choice in schema["anyOf"] if choice.get("type") != "null"]
        return choices[0] if len(choices) == 1 else {"x-kubernetes-int-or-string": True}
    result = {key: schema[key] for key in KEPT if key in schema}
    if "properties" in schema:
        result["properties"] = {name: structural(one, definitions) for name, one in schema["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            result[key] = structural(schema[key], definitions)
    return result


def definition_of(model):
    schema = model.model_json_schema(by_alias=True)
    group, version = schema["properties"]["apiVersion"]["default"].split("/")
    plural = f"{model.__name__.lower()}s"
    root = {"type": "object", "properties": {"spec": structural(schema["properties"]["spec"], schema["$defs"])}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": model.__name__, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": {"openAPIV3Schema": root}}],
        },
    }


print(json.dumps([definition_of(model) for model in (ScaledObject, TriggerAuthentication, PodMonitor, PrometheusRule)]))
