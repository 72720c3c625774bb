local Daemon = require("harness.internal.daemon")
local config = require("harness.internal.config")
local locate = require("harness.internal.locate")

local M = {}

---@param daemon harness.Daemon
---@param method string
---@return table?
local function call(daemon, method)
  local failure, reply
  daemon:request(method, {}, function(err, result)
    failure, reply = err, result
  end)
  vim.wait(30000, function()
    return failure ~= nil or reply ~= nil
  end)
  if not reply then
    vim.health.error(("%s: %s"):format(method, failure and failure.message or "no reply"))
  end
  return reply
end

---@param status table
local function check_project(status)
  vim.health.ok(("harnessd %s at %s"):format(status.version, (locate())))
  for _, problem in ipairs(status.problems) do
    vim.health.warn(problem)
  end
  vim.health.info(status.total > 0 and ("%d of %d tasks done in %s"):format(status.done, status.total, status.prd) or "No tasks")
end

---@param agents table[]
local function check_agents(agents)
  local ready = 0
  for _, agent in ipairs(agents) do
    if agent.installed and agent.loggedIn ~= false then
      ready = ready + 1
      vim.health.ok(vim.trim(agent.name .. " " .. (agent.version or "")))
    else
      local level = agent.name == config.options.agent and "error" or "info"
      vim.health[level](("%s is not ready: %s"):format(agent.name, agent.hint or ""))
    end
  end
  if ready == 0 then
    vim.health.error("No agent is ready")
  end
end

function M.check()
  vim.health.start("harness")
  if vim.fn.has("nvim-0.10") == 0 then
    return vim.health.error("Neovim 0.10 or later is needed")
  end
  local function ignore() end
  local daemon, failure = Daemon.start(vim.fn.getcwd(), ignore, ignore)
  if not daemon then
    return vim.health.error(failure)
  end
  local status = call(daemon, "status")
  if status then
    check_project(status)
    check_agents((call(daemon, "agents/list") or {}).agents or {})
  end
  vim.fn.jobstop(daemon.job)
end

return M
