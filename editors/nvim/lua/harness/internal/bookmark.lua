-- Which conversation each folder was last in, for the next Neovim.
local VERSION = 1

local M = {}

---@param cwd string
---@return string
local function file_of(cwd)
  return vim.fs.joinpath(vim.fn.stdpath("state"), "harness", vim.fn.sha256(cwd):sub(1, 16) .. ".json")
end

---Returns the session's id, or nil if there is none that this release can read.
---@param cwd string
---@return string?
function M.read(cwd)
  local ok, stored = pcall(function()
    return vim.json.decode(vim.fn.readfile(file_of(cwd))[1])
  end)
  local known = ok and type(stored) == "table" and stored.version == VERSION
  return known and type(stored.sessionId) == "string" and stored.sessionId or nil
end

---@param cwd string
---@param id string? nil if the next is to be a new one
function M.write(cwd, id)
  vim.fn.mkdir(vim.fs.dirname(file_of(cwd)), "p")
  vim.fn.writefile({ vim.json.encode({ version = VERSION, sessionId = id }) }, file_of(cwd))
end

return M
