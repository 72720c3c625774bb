-- Finds the daemon, as the TypeScript client does.
local config = require("harness.internal.config")

local WINDOWS = vim.fn.has("win32") == 1

---@param path string
---@return boolean
local function is_absolute(path)
  return path:match(WINDOWS and "^%a:[/\\]" or "^/") ~= nil or WINDOWS and path:match("^[/\\][/\\]") ~= nil
end

---A Neovim started from the desktop has a short PATH, so the usual install folders follow it.
---@return string[]
local function folders()
  local home = vim.fs.normalize("~")
  return vim.list_extend(
    vim.split(vim.env.PATH or "", WINDOWS and ";" or ":", { plain = true }),
    { vim.env.GOBIN or "", home .. "/go/bin", home .. "/.local/bin", "/opt/homebrew/bin", "/usr/local/bin" }
  )
end

---Returns the daemon's path, or nil and what to do. Unlike exepath() of a bare name, it never
---looks in the working directory or a relative folder, so that a project can't supply the program.
---@return string?
---@return string?
return function()
  local command = config.options.command
  local candidates = { vim.fn.fnamemodify(command, ":p") }
  if not command:find("[/\\]") then
    candidates = vim.tbl_map(function(folder)
      return folder .. "/" .. command
    end, vim.tbl_filter(is_absolute, folders()))
  end
  for _, candidate in ipairs(candidates) do
    local path = vim.fn.exepath(candidate)
    if path ~= "" then
      return path
    end
  end
  return nil, command .. " was not found. Put it on PATH, or run make install in a clone of Harness."
end
