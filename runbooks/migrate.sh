#!/bin/sh
# Starts a nodesmith migration, and follows it until it ends or needs a person. Needs curl and jq.
#
#   migrate.sh KEY REQUEST.json [PLAN]
#
# KEY names the change, so running this again follows the same migration. PLAN approves the plan
# that the last run printed. Set NODESMITH_API_URL and NODESMITH_API_AUDIENCE.
#
# Exits 0 on success, 3 if the migration is paused or waits for an approval, and otherwise 1.
set -eu

if [ $# -lt 2 ]; then
    echo "usage: $0 KEY REQUEST.json [PLAN]" >&2
    exit 2
fi
key=$1 request=$2 plan=${3:-}
api=${NODESMITH_API_URL:?}/api/migrations
audience=${NODESMITH_API_AUDIENCE:?}
reply=$(mktemp)
trap 'rm -f "$reply"' EXIT

# Secrets reach curl on its standard input, where other processes cannot read them.
token() {
    if [ -n "${IDENTITY_ENDPOINT:-}" ]; then
        echo "X-IDENTITY-HEADER: $IDENTITY_HEADER" |
            curl -fsS -H @- -G "$IDENTITY_ENDPOINT" \
                -d api-version=2019-08-01 --data-urlencode "resource=$audience" |
            jq -r .access_token
    else
        az account get-access-token --resource "$audience" --query accessToken -o tsv
    fi
}

# Every call is safe to repeat, so one that meets a restart of the app is tried again.
call() {
    code=$(echo "Authorization: Bearer $(token)" |
        curl -sS --retry 6 --retry-connrefused -H @- -H 'Content-Type: application/json' \
            -o "$reply" -w '%{http_code}' "$@") || exit 1
    if [ "$code" -ge 300 ]; then
        echo "HTTP $code" >&2
        jq -r '.detail, (.plan.blockers[]? | "  \(.reason) Fix: \(.fix)")' "$reply" >&2
        exit 1
    fi
}

field() { jq -r "$1" "$reply"; }

call -H "Idempotency-Key: $key" --data-binary "@$request" "$api"
migration=$api/$(field .id)
echo "Migration $(field .id)"
if [ -n "$plan" ] && [ "$(field .state)" = awaiting-approval ]; then
    call --data-binary "$(jq -n --arg plan "$plan" '{plan: $plan}')" "$migration/approve"
fi

seen=0
while :; do
    call "$migration"
    state=$(field .state)
    call "$migration/journal?after=$seen"
    field '.entries[] | "\(.at[:19])  \(.message)"'
    seen=$(field ".entries[-1].number // $seen")
    case $state in
    running | stopping | rolling-back) sleep "${POLL_SECONDS:-10}" ;;
    *) break ;;
    esac
done

call "$migration"
field '.pools[] | "\(.name): \(.drained) of \(.nodes) nodes drained"'
echo "State: $state"
case $state in
succeeded) exit 0 ;;
awaiting-approval) echo "To approve, run this again with the plan $(field .approval.plan)" && exit 3 ;;
paused) exit 3 ;;
*) exit 1 ;;
esac
