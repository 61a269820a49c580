"""Evaluates the XML launch files without `ros2 launch`, which no wheel provides."""

import os
import re
import shlex
import sys
from pathlib import Path
from xml.etree import ElementTree

import yaml

from tests.ros.harness import REPOSITORY_ROOT

SUBSTITUTION = re.compile(r"\$\(([^()]*)\)")


def find_executable():
    """Return the installed `robogate`: pip puts it in bin/, and colcon in lib/robogate_ros/."""
    prefixes = [*os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep), sys.prefix]
    candidates = [
        Path(prefix, directory, "robogate")
        for prefix in prefixes
        for directory in ("lib/robogate_ros", "bin")
    ]
    return next(path for path in candidates if path.is_file())


def parse_launch_file(name, arguments, directory):
    """Return the environment variables that a launch file sets, and the command of each node.

    Args:
        name: The file's name without `.launch.xml`.
        arguments: Launch arguments by name. Each must be declared in the file.
        directory: Where the nodes' parameter files are written.
    """
    undeclared = dict(arguments)
    variables, environment, commands = {}, {}, []
    for element in ElementTree.parse(REPOSITORY_ROOT / "launch" / f"{name}.launch.xml").getroot():
        key = element.get("name")
        if element.tag == "arg":
            value = undeclared.pop(key, None)
            variables[key] = (
                expand_substitutions(element.get("default"), variables) if value is None else value
            )
        elif expand_substitutions(element.get("if", "true"), variables) != "true":
            continue
        elif element.tag == "let":
            variables[key] = expand_substitutions(element.get("value"), variables)
        elif element.tag == "set_env":
            environment[key] = expand_substitutions(element.get("value"), variables)
        elif element.tag == "node":
            parameter_path = directory / f"{name}-{len(commands)}-parameters.yaml"
            commands.append(build_node_command(element, variables, parameter_path))
    assert not undeclared, f"{name}.launch.xml does not declare {undeclared}"
    return environment, commands


def expand_substitutions(text, variables):
    def evaluate_substitution(match):
        kind, key, *default = match[1].split()
        if kind == "env":
            return os.environ.get(key, *default)
        tables = {"var": variables, "find-pkg-share": {"robogate_ros": REPOSITORY_ROOT}}
        return str(tables[kind][key])

    return SUBSTITUTION.sub(evaluate_substitution, text.replace("\0", " "))


def build_node_command(node, variables, parameter_path):
    def expand_attribute(element, attribute):
        return expand_substitutions(element.get(attribute), variables)

    # NUL stands for the spaces inside a substitution, which must not split an argument.
    escaped = SUBSTITUTION.sub(lambda match: match[0].replace(" ", "\0"), node.get("args"))
    program = find_executable() if node.get("exec") == "robogate" else node.get("exec")
    arguments = [expand_substitutions(argument, variables) for argument in shlex.split(escaped)]
    command = [program, *arguments, "--ros-args"]
    if node.get("name"):
        command += ["-r", f"__node:={node.get('name')}"]
    for remap in node.iter("remap"):
        command += ["-r", f"{expand_attribute(remap, 'from')}:={expand_attribute(remap, 'to')}"]
    parameters = {
        parameter.get("name"): yaml.safe_load(expand_attribute(parameter, "value"))
        for parameter in node.iter("param")
    }
    if parameters:
        parameter_path.write_text(yaml.safe_dump({"/**": {"ros__parameters": parameters}}))
        command += ["--params-file", parameter_path]
    return command
