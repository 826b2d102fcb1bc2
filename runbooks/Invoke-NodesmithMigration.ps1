<#
.SYNOPSIS
Starts a nodesmith migration from Azure Automation, and follows it until it ends or needs a person.

.DESCRIPTION
For PowerShell 7. It signs in with the Automation account's managed identity, which needs the app
role Operator, and uses no module. The job fails if the migration is refused, halts, or is cancelled
or rolled back. Azure Automation stops a job after three hours, and the migration goes on: run the
job again with the same key to follow it further.

.PARAMETER Key
Names the change, so that another job with this key follows the same migration.

.PARAMETER Request
As JSON, such as {"cluster": "prod", "to": "nap"}.

.PARAMETER ApprovePlan
The plan that the last job printed.
#>
param(
    [Parameter(Mandatory)] [string] $ApiUrl,
    [Parameter(Mandatory)] [string] $Audience,
    [Parameter(Mandatory)] [string] $Key,
    [Parameter(Mandatory)] [object] $Request,
    [string] $ApprovePlan = '',
    [int] $PollSeconds = 10
)
$ErrorActionPreference = 'Stop'

function Get-Token {
    $query = "api-version=2019-08-01&resource=$([uri]::EscapeDataString($Audience))"
    $headers = @{ 'X-IDENTITY-HEADER' = $env:IDENTITY_HEADER; Metadata = 'true' }
    (Invoke-RestMethod -Uri "$($env:IDENTITY_ENDPOINT)?$query" -Headers $headers).access_token
}

# Every call is safe to repeat, so one that meets a restart of the app is tried again.
function Invoke-Api([string] $Path, [string] $Body = '') {
    foreach ($attempt in 1..7) {
        $call = @{
            Uri                = "$($ApiUrl.TrimEnd('/'))/api/migrations$Path"
            Headers            = @{ Authorization = "Bearer $(Get-Token)"; 'Idempotency-Key' = $Key }
            SkipHttpErrorCheck = $true
            StatusCodeVariable = 'code'
        }
        if ($Body) {
            $call += @{ Method = 'Post'; ContentType = 'application/json; charset=utf-8'; Body = $Body }
        }
        try { $reply = Invoke-RestMethod @call } catch { $code, $reply = 503, @{ detail = "$_" } }
        if ($code -lt 300) { return $reply }
        if ($code -lt 500 -or $attempt -eq 7) {
            $fixes = $reply.plan.blockers | Where-Object { $_ } | ForEach-Object { " Fix: $($_.fix)" } |
                Select-Object -Unique
            throw "HTTP ${code}: $($reply.detail)$fixes"
        }
        Start-Sleep -Seconds ([math]::Pow(2, $attempt))
    }
}

# Azure Automation may have parsed the JSON already.
if ($Request -isnot [string]) { $Request = $Request | ConvertTo-Json -Depth 30 }
$status = Invoke-Api '' $Request
$migration = "/$($status.id)"
Write-Output "Migration $($status.id)"
if ($ApprovePlan -and $status.state -eq 'awaiting-approval') {
    $null = Invoke-Api "$migration/approve" (@{ plan = $ApprovePlan } | ConvertTo-Json)
}

$seen = 0
while ($true) {
    $status = Invoke-Api $migration
    foreach ($entry in (Invoke-Api "$migration/journal?after=$seen").entries) {
        Write-Output ('{0:u}  {1}' -f $entry.at, $entry.message)
        $seen = $entry.number
    }
    if ($status.state -notin 'running', 'stopping', 'rolling-back') { break }
    Start-Sleep -Seconds $PollSeconds
}

foreach ($pool in $status.pools) {
    Write-Output "$($pool.name): $($pool.drained) of $($pool.nodes) nodes drained"
}
Write-Output "State: $($status.state)"
if ($status.approval) {
    Write-Output "To approve, run this again with -ApprovePlan $($status.approval.plan)"
}
elseif ($status.state -notin 'succeeded', 'paused') {
    throw "The migration is $($status.state). $($status.failure)"
}
