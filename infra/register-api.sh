#!/usr/bin/env bash
# Makes the app registration that the API and the page trust, and makes you an Operator of it.
# Bicep cannot. It can be repeated, and prints the client id.
#
#   infra/register-api.sh NAME [APP_URL]     with the address, browsers can sign in to the page
set -euo pipefail
name=${1:?give a name for the app registration}
url=${2:-}
here=$(dirname "$0")
graph=https://graph.microsoft.com/v1.0
operator_role=5d0f6c1e-7a43-4b0e-9d57-2f1c8e6a9b02
scope=5d0f6c1e-7a43-4b0e-9d57-2f1c8e6a9b03
azure_cli=04b07795-8ddb-461a-bbee-02f9e1bf7b46

# This updates a registration of that name, if there is one.
client=$(az ad app create --display-name "$name" --sign-in-audience AzureADMyOrg \
  --app-roles "@$here/app-roles.json" --enable-id-token-issuance true --query appId -o tsv)
az ad app update --id "$client" --identifier-uris "api://$client" \
  ${url:+--web-redirect-uris "${url%/}/api/report"}

# `az login` can get a token only for a scope that it has been allowed, which has to exist first.
application="$graph/applications(appId='$client')"
az rest --method PATCH --url "$application" --body '{"api": {"oauth2PermissionScopes": [{
  "id": "'$scope'", "value": "user_impersonation", "type": "User", "isEnabled": true,
  "adminConsentDisplayName": "Use nodesmith", "adminConsentDescription": "Use nodesmith as you"}]}}'
az rest --method PATCH --url "$application" --body '{"api": {"preAuthorizedApplications": [{
  "appId": "'$azure_cli'", "delegatedPermissionIds": ["'$scope'"]}]}}'

principal=$(az ad sp list --filter "appId eq '$client'" --query '[0].id' -o tsv)
principal=${principal:-$(az ad sp create --id "$client" --query id -o tsv)}
me=$(az ad signed-in-user show --query id -o tsv)
assigned="$graph/servicePrincipals/$principal/appRoleAssignedTo"
if [ -z "$(az rest --url "$assigned" --query "value[?principalId=='$me'].id" -o tsv)" ]; then
  az rest --method POST --url "$assigned" -o none --body '{
    "principalId": "'"$me"'", "resourceId": "'"$principal"'", "appRoleId": "'$operator_role'"}'
fi
echo "$client"
