"""moto on loopback, with its own Step Functions engine, and with Lambda functions run by the test at RUNNER_URL."""

import copy
import json
import os
import urllib.request

import moto.stepfunctions.models as simple_states
from moto.awslambda.models import LambdaFunction
from moto.cloudformation.parsing import ResourceMap
from moto.core.config import default_user_config
from moto.ec2.models import ec2_backends
from moto.ec2.models.route_tables import RouteTable
from moto.server import main
from moto.stepfunctions.parser.models import stepfunctions_parser_backends


def invoke_in_test(function, event=None):
    call = {"name": function.function_name, "variables": function.environment_vars, "event": event}
    with urllib.request.urlopen(os.environ["RUNNER_URL"], json.dumps(call).encode()) as answer:
        result = json.load(answer)
    return json.dumps(result.get("payload")), result["failed"], ""


def delete_route_table(table, account_id, region):
    """moto's CloudFormation deletes no route table, and then cannot delete the VPC."""
    table.associations.clear()
    ec2_backends[account_id][region].delete_route_table(table.id)


def diff_of_properties(resources, template, parameters=None, diff=ResourceMap.build_resource_diff):
    """A new DependsOn or DeletionPolicy changes no resource. moto takes it for an update, and then loses the table."""
    old, new = resources._resource_json_map, template["Resources"]
    changes = diff(resources, template, parameters)
    changes["Modify"] = [name for name in changes["Modify"] if old[name].get("Properties") != new[name].get("Properties")]
    return changes


RouteTable.delete = delete_route_table
ResourceMap.build_resource_diff = diff_of_properties
LambdaFunction._invoke_lambda = invoke_in_test
default_user_config["stepfunctions"]["execute_state_machine"] = True
# CloudFormation would otherwise put the machine in the backend that runs nothing.
simple_states.stepfunctions_backends = stepfunctions_parser_backends
# Each execution copies its machine, along with the locks of the executions before it.
simple_states.StateMachine.__deepcopy__ = lambda machine, _: copy.copy(machine)

main(["-H", "127.0.0.1", "-p", os.environ["MOTO_PORT"]])
