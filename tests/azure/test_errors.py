import pytest

from nodesmith.control.arm_errors import ArmError, Fault


def flat(code, message=""):
    return {"code": code, "message": message, "details": None, "subcode": ""}


def nested(code, message=""):
    return {"error": {"code": "Outer", "message": "It failed.", "details": [flat(code, message)]}}


@pytest.mark.parametrize("form", [flat, nested])
@pytest.mark.parametrize(
    ("status", "code", "message", "fault"),
    [
        (400, "ErrCode_InsufficientVCPUQuota", "for family x", Fault.FAMILY_QUOTA),
        (400, "ErrCode_InsufficientVCPUQuota", "left regional vcpu quota 2", Fault.REGION_QUOTA),
        (409, "OperationNotAllowed", "approved standardDSv5Family Cores quota", Fault.FAMILY_QUOTA),
        (409, "OperationNotAllowed", "approved Total Regional Cores quota", Fault.REGION_QUOTA),
        (409, "OperationNotAllowed", "approved LowPriorityCores quota", Fault.SPOT_QUOTA),
        (409, "OperationNotAllowed", "in progress scale node pool operation", Fault.POOL_BUSY),
        (409, "OperationNotAllowed", "in progress upgrade managed cluster", Fault.CLUSTER_BUSY),
        (200, "ZonalAllocationFailed", "", Fault.ZONE_FULL),
        (200, "OverconstrainedZonalAllocationRequest", "", Fault.ZONE_FULL),
        (200, "AllocationFailed", "", Fault.REGION_FULL),
        (200, "Other", 'Code="ZonalAllocationFailed" Message="None left."', Fault.ZONE_FULL),
        (400, "SkuNotAvailable", "", Fault.SIZE_REFUSED),
        (400, "SubnetIsFull", "", Fault.SUBNET_FULL),
        (403, "AuthorizationFailed", "", Fault.OTHER),
        (412, "PreconditionFailed", "", Fault.CHANGED),
        (429, "Throttled", "The PutAgentPoolHandler.PUT request limit", Fault.POOL_THROTTLED),
        (429, "SubscriptionRequestsThrottled", "", Fault.THROTTLED),
        (504, "GatewayTimeout", "AllocationFailed", Fault.NO_ANSWER),
    ],
)
def test_the_cause_is_found_wherever_azure_puts_it(form, status, code, message, fault):
    assert ArmError(status, form(code, message)).fault is fault


@pytest.mark.parametrize(
    ("message", "left"),
    [
        ("requested 16, remaining 6 for family", 6),
        ("Current Limit: 100, Current Usage: 96, Additional Required: 8", 4),
        ("Current Limit: 10, Current Usage: 12", 0),
        ("no figures", 0),
    ],
)
def test_the_quota_that_is_left_is_read_from_the_message(message, left):
    assert ArmError(400, flat("QuotaExceeded", message)).vcpus_left == left


@pytest.mark.parametrize("body", [None, [], {}, 7, {"error": None}])
def test_a_body_that_says_nothing_still_gives_a_message(body):
    assert str(ArmError(403, body)) == "Azure: HTTP 403"
